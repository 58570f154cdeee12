! Jobs of three or more images in which one stops, fails or errs. The argument names the case.
program endings
  use iso_fortran_env
  use support
  implicit none
  type :: holder
    integer, allocatable :: numbers(:)
  end type
  type(holder) :: box[*]
  type(lock_type) :: guard[*]
  type(event_type) :: never[*]
  integer :: numbers(4)[*], i, stat, ending, got(3), picks(5) = 1
  integer, allocatable :: grown(:)[:]
  character(80) :: name, message

  call begin()
  call get_command_argument(1, name)
  numbers = me
  i = 5
  allocate(box%numbers(4))
  if (me == 2) lock(guard[1])
  sync all
  select case (name)
  case ('stopped', 'failed')
    ending = merge(stat_stopped_image, stat_failed_image, name == 'stopped')
    if (me == 2 .and. name == 'stopped') stop
    if (me == 2) fail image
    do i = 1, 3
      if (me <= 3) numbers(1)[merge(3, 1, me == 1)] = i
      sync all(stat=stat, errmsg=message)
      call check(stat == ending .and. message == 'SYNC ALL: image 2 has ' // name, 'sync all')
      call check(me > 3 .or. numbers(1) == i, 'the active images still synchronise')
      sync images(*, stat=stat)
      call check(stat == ending, 'sync images')
    end do
    call check(image_status(2) == ending .and. image_status(1) == 0, 'image_status')
    call check(size(stopped_images()) + size(failed_images()) == 1, 'the number of ended images')
    call check(sum(stopped_images()) + 10 * sum(failed_images(kind=8)) == merge(2, 20, name == 'stopped'), 'their lists')
    i = numbers(2)[2, stat=stat]
    call check(merge(stat == 0 .and. i == 2, stat == ending, name == 'stopped'), 'the data of an ended image')
    if (me == 1) lock(guard[1], stat=stat)
    call check(me /= 1 .or. stat == merge(ending, 6002, name == 'stopped'), 'the lock of an ended image')
    event post(never[2], stat=stat)
    call check(stat == ending, 'event post')
    call co_sum(i, stat=stat, errmsg=message)
    call check(stat == ending, 'co_sum')
    allocate(grown(3)[*], stat=stat)
    call check(stat == ending .and. .not. allocated(grown), 'allocate')
    if (me == 1) print '(a)', 'went on'
  case ('stat')
    i = numbers(1)[images + 1, stat=stat]
    call check(stat /= 0, 'no such image')
    sync images([1, 1], stat=stat, errmsg=message)
    call check(stat /= 0 .and. index(message, 'twice') > 0, 'a repeated image')
    call co_broadcast(i, 0, stat=stat)
    call check(stat /= 0, 'no such source')
    if (me == 1) print '(a)', 'went on'
  case ('stop_code')
    if (me == 2) stop 7
    call sleep(1)
    if (me == 1) print '(a)', 'went on'
  case ('error_stop')
    if (me == 2) error stop 42
    sync all
  case ('error_stop_zero')
    if (me == 2) error stop 0
    call sleep(200)
  case ('error_stop_text')
    if (me == 2) error stop 'no luck'
    event wait(never)
  case ('sync')
    if (me == 2) call exit(0)
    sync all
  case ('collective')
    if (me /= 2) call co_sum(i)
  case ('event')
    if (me == 1) event wait(never)
  case ('image')
    if (me == 1) print *, numbers(1)[images + 6]
  case ('bounds')
    if (me == 1) print *, numbers(i)[3]
  case ('put_bounds')
    if (me == 1) numbers(2:i)[3] = 0
  case ('gapped_vector')
    if (me == 1) got = numbers(picks(1:5:2))[3]
  case ('component_bounds')
    if (me == 1) box[3]%numbers(2:i) = 0
    sync all
  case ('sizes')
    allocate(grown(me)[*])
  end select
end program
