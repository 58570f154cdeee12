! Synchronisation, atomics and teams.
module control
  use iso_fortran_env
  use support
  implicit none
  integer :: owner[*] ! gfortran 16 cannot link it as a local variable

contains

  subroutine locks_exclude()
    type(lock_type), save :: locks(2)[*]
    integer, save :: counts(2)[*]
    integer :: i, stat
    logical :: acquired
    character(60) :: message
    do i = 1, 40
      lock(locks(2)[1])
      counts(1)[images] = counts(1)[images] + 1
      unlock(locks(2)[1])
      critical
        counts(2)[1] = counts(2)[1] + 1
      end critical
    end do
    lock(locks(1)[next])
    sync all
    call check(counts(1)[images] == 40 * images .and. counts(2)[1] == 40 * images, 'lock and critical')
    lock(locks(1)[next], stat=stat, errmsg=message)
    call check(stat == stat_locked .and. index(message, 'already holds') > 0, 'locking twice')
    if (images > 1) then
      lock(locks(1), acquired_lock=acquired)
      unlock(locks(1), stat=stat)
      call check(.not. acquired .and. stat == stat_locked_other_image, 'the lock of another image')
    end if
    sync all
    unlock(locks(1)[next])
    sync all
    lock(locks(1), acquired_lock=acquired)
    call check(acquired, 'a free lock')
    unlock(locks(1))
    unlock(locks(1), stat=stat, errmsg=message)
    call check(stat == stat_unlocked .and. index(message, 'not locked') > 0, 'unlocking twice')
  end subroutine

  ! The data goes to another image than the signal, and then to the same.
  subroutine signals_follow_their_data()
    type(event_type), allocatable :: events(:)[:]
    integer, save :: data(500, 2)[*]
    integer :: i, count, home
    allocate(events(3)[*])
    do i = 1, 30
      home = merge(previous, next, i <= 15)
      data(:, 1)[home] = i
      event post(events(2)[next])
      event wait(events(2))
      home = merge(modulo(me - 3, images) + 1, me, i <= 15)
      call check(data(500, 1)[home] == i, 'an event')
      data(:, 2)[next] = i
      sync images(*)
      call check(all(data(:, 2) == i), 'sync images')
      sync all
    end do
    do i = 1, 3
      event post(events(3)[1])
    end do
    sync all
    if (me == 1) event wait(events(3), until_count=2 * images)
    call event_query(events(3), count)
    call check(count == merge(images, 0, me == 1), 'until_count')
  end subroutine

  subroutine atomics_lose_nothing()
    integer(atomic_int_kind), save :: words(4)[*], flag[*]
    integer :: i, old, tickets, winners
    tickets = 0
    do i = 1, 100
      call atomic_add(words(1)[1], 2)
      call atomic_fetch_add(words(2)[images], 1, old)
      tickets = tickets + old
    end do
    call atomic_or(words(3)[1], 2**me)
    call atomic_xor(words(3)[1], 2**(me + 10))
    call atomic_cas(words(4)[1], old, 0, me)
    winners = merge(1, 0, old == 0)
    call co_sum(tickets)
    call co_sum(winners)
    sync all
    call check(words(1)[1] == 200 * images .and. tickets == 50 * images * (100 * images - 1), 'atomic sums')
    call check(words(3)[1] == 1025 * (2**(images + 1) - 2) .and. winners == 1, 'atomic bits and swaps')
    call atomic_define(flag[next], me)
    do
      call atomic_ref(old, flag)
      if (old == previous) exit
    end do
  end subroutine

  subroutine a_coarray_that_has_moved_in_a_team_is_given_back()
    type(team_type) :: all_of_them
    integer, allocatable :: first(:)[:], second(:)[:]
    integer(8) :: places(2)
    integer :: round
    form team(1, all_of_them)
    do round = 1, 2
      change team(all_of_them)
        allocate(first(1000)[*])
        places(round) = loc(first)
        call move_alloc(first, second)
      end team
      if (allocated(second)) deallocate(second)
    end do
    call check(places(1) == places(2), 'its memory is used again')
  end subroutine

  subroutine teams_renumber_images()
    type(team_type) :: halves, alone
    integer, allocatable :: inner(:)[:]
    integer :: i, round, number, total
    owner = me
    number = 2 - modulo(me, 2)
    do round = 1, 3
      form team(number, halves)
      change team(halves)
        call check(team_number() == number .and. this_image() == (me + 1) / 2, 'the index in a team')
        call check(num_images() == (images + 2 - number) / 2, 'the size of a team')
        allocate(inner(100 * number)[*])
        inner = me
        total = me
        call co_sum(total)
        sync all
        do i = 1, num_images()
          call check(owner[i] == 2 * i - 2 + number .and. inner(100)[i] == 2 * i - 2 + number, 'access in a team')
          total = total - (2 * i - 2 + number)
        end do
        call check(total == 0, 'a sum in a team')
        form team(this_image(), alone)
        change team(alone)
          call check(num_images() == 1 .and. owner[1] == me .and. inner(1)[1] == me, 'a team in a team')
        end team
#if __GNUC__ >= 16
        call check(owner[next, team=get_team(parent_team)] == next, 'an ancestor')
        if (images > 1) call check(owner[1, team_number=3 - number] == 3 - number, 'a sibling')
#endif
      end team
      call check(.not. allocated(inner) .and. team_number() == -1 .and. this_image() == me, 'after end team')
    end do
#if __GNUC__ >= 16
    form team(1, halves, new_index=images + 1 - me)
    change team(halves)
      call check(this_image() == images + 1 - me .and. owner[1] == images, 'new_index')
    end team
#endif
  end subroutine

  subroutine random_init_follows_its_arguments()
    real(8) :: first, again, least
    integer :: i
    do i = 0, 3
      call random_init(repeatable=btest(i, 0), image_distinct=btest(i, 1))
      call random_number(first)
      call random_init(repeatable=btest(i, 0), image_distinct=btest(i, 1))
      call random_number(again)
      call check(first == again .eqv. btest(i, 0), 'repeatable')
      least = first
      call co_broadcast(least, 1)
      if (me > 1) call check(least /= first .eqv. btest(i, 1), 'image_distinct')
    end do
  end subroutine
end module
